"""One module for each file format, with its reader and writer. `registry` lists them."""
