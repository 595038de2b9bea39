"""The attribute gauge study, after the cross-tab method of AIAG's Measurement Systems Analysis."""
