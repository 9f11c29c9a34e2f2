"""Captum attribution methods for the encoder heads. Tree members always use SHAP."""
