"""Finding and decoding DataMatrix, QR and Code 128 codes."""
