import json

import ops
from loadbalancer_interface import LBProvider

LISTEN_PORTS = {"tcp": 8443, "udp": 8444}


class Requirer(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        self.balancer = LBProvider(self, "lb-provider")
        framework.observe(self.balancer.on.available, self.ask)
        framework.observe(self.on.report_action, self.report)

    def ask(self, _):
        for protocol, port in LISTEN_PORTS.items():
            request = self.balancer.get_request(f"over-{protocol}")
            request.protocol = request.protocols(protocol)
            request.port_mapping = {port: 6443}
            request.backends = [self.config["backend"]]
            self.balancer.send_request(request)
        self.unit.status = ops.ActiveStatus()

    def report(self, event):
        # A response is complete only if it echoes the hash of its request.
        read = {
            response.name: {
                "address": response.address,
                "error": response.error and response.error.name,
                "message": response.error_message,
            }
            for response in self.balancer.complete_responses
        }
        event.set_results({"read": json.dumps(read)})


ops.main(Requirer)
