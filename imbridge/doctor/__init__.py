"""The checks behind `imbridge doctor`. Each gives findings, and each failure has its fix."""
