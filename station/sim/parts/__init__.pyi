from .rendered_set import RenderedSet as RenderedSet
from .renderer import PartTruth as PartTruth
from .spool import render_spool as render_spool
from .tray import TRAY as TRAY, render_tray as render_tray
