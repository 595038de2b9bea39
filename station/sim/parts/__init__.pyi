from .rendered_set import RenderedSet as RenderedSet
from .spool import render_spool as render_spool
