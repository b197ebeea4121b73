"""The Dash app that owns the overview's charts. The page mounts it when the overview is first opened."""

from __future__ import annotations

from typing import Any

import dash
import flask
import msgspec

from passlens.passes.trace import BadInput
from passlens.viz.page.messages import Question, Topic
from passlens.viz.server.workspace import Workspace


def charts_server(workspace: Workspace, mounted_at: str) -> flask.Flask:
    app = dash.Dash(
        __name__,
        requests_pathname_prefix=f"{mounted_at}/",
        include_assets_files=False,
        index_string="{%app_entry%}{%config%}{%scripts%}{%renderer%}",
        suppress_callback_exceptions=True,
        update_title="",
        add_log_handler=False,
    )
    app.layout = dash.html.Div([dash.dcc.Store("chart-request"), dash.html.Div(id="chart-list")])

    @app.callback(dash.Output("chart-list", "children"), dash.Input("chart-request", "data"), prevent_initial_call=True)
    def show(wanted: dict[str, Any]) -> list[Any]:
        try:
            path = workspace.document(wanted["doc"]).trace_path()
            figures = msgspec.json.decode(workspace.workers.ask(path, Question(Topic.CHARTS, theme=wanted["theme"])))
        except BadInput as error:
            return [dash.html.P(str(error))]
        return [
            dash.dcc.Graph(
                id={"chart": number},
                figure=figure,
                config={"displayModeBar": False},
                style={"height": figure["layout"]["height"]},
            )
            for number, figure in enumerate(figures)
        ]

    app.clientside_callback(
        """() => {
            const place = dash_clientside.callback_context.triggered[0]?.value?.points[0].customdata;
            if (place) dispatchEvent(new CustomEvent("chart-click", { detail: place }));
        }""",
        dash.Input({"chart": dash.ALL}, "clickData"),
        prevent_initial_call=True,
    )
    return app.server
