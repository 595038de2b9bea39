from .confidence_bounds import CONFIDENCE as CONFIDENCE, Proportion as Proportion, parts_needed as parts_needed
from .metrics import (
    ErrorCount as ErrorCount,
    RankingMetrics as RankingMetrics,
    VerdictErrors as VerdictErrors,
    VerdictMetrics as VerdictMetrics,
)
from .overlap import (
    BACKGROUND as BACKGROUND,
    AveragePrecisionAccumulator as AveragePrecisionAccumulator,
    MatchCounts as MatchCounts,
    PixelIouAccumulator as PixelIouAccumulator,
)
from .thresholds import (
    ESCAPE_RATE as ESCAPE_RATE,
    FALSE_REJECT_RATE as FALSE_REJECT_RATE,
    NEUTRAL_THRESHOLD as NEUTRAL_THRESHOLD,
    ScoredImage as ScoredImage,
    Thresholds as Thresholds,
    choose_thresholds as choose_thresholds,
    part_key as part_key,
    scores_of as scores_of,
)
from .trade_off_curve import TradeOffPoint as TradeOffPoint, trade_off as trade_off
