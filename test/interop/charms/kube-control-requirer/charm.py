import json

import ops
from ops.interface_kube_control import KubeControlRequirer


class Requirer(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        self.control = KubeControlRequirer(self, schemas=self.config["schemas"])
        framework.observe(self.on.kube_control_relation_joined, self.ask)
        framework.observe(self.on.collect_unit_status, self.set_status)
        framework.observe(self.on.report_action, self.report)

    def ask(self, _):
        self.control.set_auth_request(self.config["user"])

    def credentials(self):
        return self.control.get_auth_credentials(self.config["user"])

    def set_status(self, event):
        event.add_status(ops.ActiveStatus() if self.credentials() else ops.WaitingStatus("No credentials"))

    def report(self, event):
        read = {
            "ready": self.control.is_ready,
            "credentials": self.credentials(),
            "endpoints": self.control.get_api_endpoints(),
            "cluster": self.control.get_cluster_tag(),
            "dns": self.control.get_dns(),
            "registry": self.control.get_registry_location(),
            "defaultCni": self.control.get_default_cni(),
            "hasXcp": self.control.has_xcp,
            "labels": [label.groups for label in self.control.get_controller_labels()],
            "taints": [taint.groups for taint in self.control.get_controller_taints()],
        }
        event.set_results({"read": json.dumps(read)})


ops.main(Requirer)
