"""Reading and writing files. `pipeline` reads answers; `readers` and `writers` handle tables."""
