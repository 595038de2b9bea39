from .progress import mqtt_backlog as mqtt_backlog
from .resending import resend_results as resend_results
from .service import check_mqtt as check_mqtt, serve_mqtt as serve_mqtt
