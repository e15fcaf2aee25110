"""A company's model gateway, which trades a client secret for tokens that expire.

Settings: provider = "gateway", and model. Environment: GATEWAY_URL and GATEWAY_SECRET.
"""

import json
import os
import time

import httpx

from chimera_lsp.auth.base import AuthProvider, Credential
from chimera_lsp.plugins import BasePlugin
from chimera_lsp.providers.base import Provider, Response, ToolCall


def post(path, body, token):
    url, headers = os.environ["GATEWAY_URL"] + path, {"Authorization": f"Bearer {token}"}
    # json.dumps escapes what is not valid UTF-8. A 401 raised here gets the token refreshed.
    answer = httpx.post(url, content=json.dumps(body), headers=headers, timeout=300)
    return answer.raise_for_status().json()


class GatewayAuth(AuthProvider):
    provider_name = "gateway"

    def authenticate(self):
        return self.credential(post("/token", {}, os.environ["GATEWAY_SECRET"]))

    def refresh(self, credential):
        return self.credential(post("/refresh", {}, credential.refresh_token))

    def credential(self, grant):
        expires_at = time.time() + grant["expires_in"]
        return Credential("gateway", grant["token"], grant["refresh_token"], expires_at)


class GatewayProvider(Provider):
    context_window = 128_000
    supports_tool_use = True

    def __init__(self, model, api_key, base_url):
        self.model = model or "default"
        self.token = api_key

    @property
    def model_name(self):
        return self.model

    def complete(self, messages, tools=None, **options):
        history = [
            {
                "role": message.role,
                "text": message.content,
                "calls": [[call.id, call.name, call.arguments] for call in message.tool_calls],
                "result_of": message.tool_call_id,
            }
            for message in messages
        ]
        reply = post(
            "/reply", {"model": self.model, "history": history, "tools": tools}, self.token
        )
        return Response(
            content=reply["text"],
            tool_calls=[ToolCall(*call) for call in reply["calls"]],
            usage={"input_tokens": reply["tokens_in"], "output_tokens": reply["tokens_out"]},
        )


class GatewayPlugin(BasePlugin):
    name = "gateway"

    def activate(self, registry):
        registry.register_auth(GatewayAuth())
        registry.register_provider("gateway", GatewayProvider)
