"""The installed catalogue as a test file: ``pytest --pyargs theorycheck.suite``."""

from theorycheck.claims import catalogue

claims = catalogue()
