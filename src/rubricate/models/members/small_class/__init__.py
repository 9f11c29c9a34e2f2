"""The member for small classes: one Gaussian process over all the items of an exam."""
