from .backbone import Backbone as Backbone
from .table import published_network as published_network, trainable_task as trainable_task
