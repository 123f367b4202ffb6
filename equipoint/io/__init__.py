"""CSV, workbooks, NPY and archives: what users upload and download."""
