"""Results as text, tables, plots and pages. Users' text stays text in all of them."""
