"""nova-compute, with a stand-in hypervisor whose snapshots reach Glance. Nova's own leaves them queued for ever."""

import io
from typing import Any

from nova.cmd.compute import main  # First, since it patches the standard library for eventlet.
from nova.image import glance
from nova.virt import fake


def _snapshot(_driver: object, context: object, _instance: object, image_id: str, update_task_state: Any) -> None:
    update_task_state(task_state="image_pending_upload")
    update_task_state(task_state="image_uploading", expected_state="image_pending_upload")
    glance.API().update(context, image_id, {"disk_format": "raw", "container_format": "bare"}, io.BytesIO(bytes(65536)))


fake.FakeDriver.snapshot = _snapshot
main()
