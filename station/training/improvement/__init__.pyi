from .improving import Improvement as Improvement, ImprovementRequest as ImprovementRequest, improve as improve
