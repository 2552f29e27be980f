"""Results as files: spreadsheets, figures and one HTML page. Nothing is computed here."""
