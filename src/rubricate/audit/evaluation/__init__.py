"""Agreement of a grader, or of any system's scores, with human raters."""
