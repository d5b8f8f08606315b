"""A project with a form, which records what is sent: `python3 order_form.py PORT`."""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs

HEAD = '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
FORM = """<title>Order</title>
<style>html { background: #00f } @media (max-width: 400px) { html { background: #f0f } }</style>
<form method="post" style="background: #fff">
<label>Name <input name="name"></label> <label>Note <textarea name="note"></textarea></label>
<div style="height: 1200px"></div><button>Send</button></form>
<script>missing()</script>"""
THANKS = '<title>Thanks</title><html style="background: #0f0"><h1>谢谢</h1>'


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(FORM)

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        Path("orders.txt").write_text(f"{form['name'][0]}|{form['note'][0]}", encoding="utf-8")
        self.reply(THANKS)

    def reply(self, page):
        self.send_response(200)
        self.send_header("Content-Type", "application/zip" if ".zip" in self.path else "text/html")
        self.end_headers()
        self.wfile.write((HEAD + page).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Site).serve_forever()
