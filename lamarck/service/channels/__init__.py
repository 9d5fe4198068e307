"""One module for each chat platform. Each imports its SDK only when it is switched on."""
