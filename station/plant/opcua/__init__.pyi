from .service import check_opcua as check_opcua, serve_opcua as serve_opcua
