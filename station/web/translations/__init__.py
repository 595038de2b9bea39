"""The texts of the page and the reports in each language: English in the code, and Chinese in `zh.po`."""
