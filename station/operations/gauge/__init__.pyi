from .studies import GaugeStudyRequest as GaugeStudyRequest, gauge_study as gauge_study
