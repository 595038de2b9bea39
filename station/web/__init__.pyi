from .server import check_page as check_page, serve_page as serve_page
