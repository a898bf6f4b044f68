import json

import ops
from ops.interface_kube_control import KubeControlProvides


class Provider(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        self.control = KubeControlProvides(self)
        framework.observe(self.on.kube_control_relation_changed, self.answer)
        framework.observe(self.on.report_action, self.report)

    def answer(self, _):
        self.control.set_api_endpoints([self.config["endpoint"]])
        self.control.set_cluster_name("python-cluster")
        self.control.set_default_cni("")
        self.control.set_dns_address("10.152.183.53")
        self.control.set_dns_domain("python.test")
        self.control.set_dns_enabled(True)
        self.control.set_dns_port(53)
        self.control.set_has_external_cloud_provider(False)
        self.control.set_image_registry("lab.invalid")
        self.control.set_labels([])
        self.control.set_taints([])
        for request in self.control.auth_requests:
            self.control.sign_auth_request(request, **json.loads(self.config["tokens"]))
        self.unit.status = ops.ActiveStatus()

    def report(self, event):
        read = [
            {"unit": request.unit, "user": request.user, "group": request.group, "schemas": request.schema_vers}
            for request in self.control.auth_requests
        ]
        event.set_results({"read": json.dumps(read)})


ops.main(Provider)
