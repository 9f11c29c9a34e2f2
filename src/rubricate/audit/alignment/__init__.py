"""The rubric audit: whether the raters and the model reward the rubric's criteria."""
