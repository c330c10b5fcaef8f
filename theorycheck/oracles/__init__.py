"""Independent answers: convex programmes, enumeration and symbolic algebra. None imports a kernel."""
