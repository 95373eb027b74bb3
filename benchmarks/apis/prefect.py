"""A fresh Prefect server (FastAPI, on SQLite) on loopback, without its analytics and its background services."""

from openapi.services.real import RealService

SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_LOGGING_LEVEL": "INFO",
    "PREFECT_SERVER_API_LOG_RETRYABLE_ERRORS": "true",
    "PREFECT_LOGGING_COLORS": "false",
    "PYTHONUNBUFFERED": "1",
}


class Prefect(RealService):
    base_path, spec_path = "/api", "/api/openapi.json"

    def start(self):
        self.launch_options["env"] |= SETTINGS
        self.launch("server", "start", "--host", "127.0.0.1", "--port", str(self.port), "--no-services")

    def add_first_data(self):
        self.first_paths = []
        for name in ("a", "test"):
            flow = self.add("/flows/", name=name)
            self.add("/deployments/", name=name, flow_id=flow)
            self.add("/flow_runs/", name=name, flow_id=flow, state={"type": "COMPLETED"})
            self.add("/variables/", name=name, value="test")
            self.add("/artifacts/", key=name, data="test")
            self.add("/v2/concurrency_limits/", name=name, limit=1)
            self.call("POST", "/work_pools/", {"name": name, "type": "process"})
            self.first_paths += [f"/work_pools/{name}", f"/work_pools/{name}/queues/default"]

    def add(self, path, **body):
        made = self.call("POST", path, body)["id"]
        self.first_paths.append(path + made)
        return made

    def snapshot(self):
        return {path: self.read(path) for path in self.first_paths}
