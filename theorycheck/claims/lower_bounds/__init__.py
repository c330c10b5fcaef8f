"""Lower bounds: real learners on the hard families, held against their exact floors."""
