from .document import (
    Cell as Cell,
    Phrase as Phrase,
    ReportDocument as ReportDocument,
    Translate as Translate,
    format_cell as format_cell,
    format_percent as format_percent,
    untranslated as untranslated,
)
from .formats import (
    escape_markdown as escape_markdown,
    report_csv as report_csv,
    report_fragment as report_fragment,
    report_html as report_html,
    report_stylesheet as report_stylesheet,
)
from .periods import (
    NamedPeriod as NamedPeriod,
    PeriodChoice as PeriodChoice,
    ReportPeriod as ReportPeriod,
    counting_intervals as counting_intervals,
    period_of as period_of,
    spans_in as spans_in,
    subgroup_size as subgroup_size,
)
from .production.control_chart import control_tables as control_tables
from .production.defect_map import map_tables as map_tables
from .production.defect_positions import region_picture as region_picture, survey_defects as survey_defects
from .production.measurement_trends import trend_tables as trend_tables
from .production.pareto import pareto_table as pareto_table
from .production.yields import (
    fault_table as fault_table,
    gap_table as gap_table,
    outcomes_by_shift as outcomes_by_shift,
    yield_figures as yield_figures,
    yield_tables as yield_tables,
)
