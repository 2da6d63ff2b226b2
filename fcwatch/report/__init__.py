"""Blocks for self-contained HTML reports. Charts are inline SVG, so a gateway needs no plotting library.

Every block is `Html`. Any other text, wherever it is passed, is escaped.

>>> html = page("Run 7", heading("Alarms"), table(["Alarm", "Count"], [["<leak>", 2]]))
>>> "&lt;leak&gt;" in html
True
"""

from fcwatch.report.charts import Line, Span, bar_chart, line_chart, scatter
from fcwatch.report.document import Html, heading, page, paragraph, side_by_side, write_report
from fcwatch.report.envelope import Envelope
from fcwatch.report.tables import confusion_matrix, facts, table

__all__ = [
    "Envelope",
    "Html",
    "Line",
    "Span",
    "bar_chart",
    "confusion_matrix",
    "facts",
    "heading",
    "line_chart",
    "page",
    "paragraph",
    "scatter",
    "side_by_side",
    "table",
    "write_report",
]
