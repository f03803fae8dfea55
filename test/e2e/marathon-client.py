"""Drives speclane with the Python client for Marathon: marathon-client.py URL TOKEN"""

import sys
import unittest

from marathon import MarathonApp, MarathonClient, MarathonConstraint
from marathon.exceptions import ConflictError, MarathonHttpError, NotFoundError
from marathon.models import MarathonGroup, MarathonHealthCheck
from marathon.models.container import MarathonContainer, MarathonContainerPortMapping, MarathonDockerContainer

URL, TOKEN = sys.argv[1:]
client = MarathonClient(URL, auth_token=TOKEN)


def plain(**fields):
    return MarathonApp(cmd="sleep 600", cpus=0.1, mem=16, instances=1, **fields)


class Client(unittest.TestCase):
    def test_app(self):
        created = client.create_app("/py/web", plain(env={"A": "1"}, labels={"team": "shop"}))
        self.assertEqual((created.id, created.mem, len(created.deployments)), ("/py/web", 16, 1))
        self.assertRaises(ConflictError, client.create_app, "/py/web", plain())
        self.assertEqual([app.id for app in client.list_apps(label="team==shop", embed_tasks=True)], ["/py/web"])

        app = client.get_app("/py/web")
        app.mem = 32
        self.assertEqual(set(client.update_app(app.id, app, force=True)), {"deploymentId", "version"})
        client.scale_app("/py/web", instances=3)
        client.scale_app("/py/web", delta=-1)
        client.update_apps([MarathonApp(id="/py/web", env={"B": "2"})])
        app = client.get_app("py/web")
        self.assertEqual((app.cmd, app.mem, app.instances, app.env), ("sleep 600", 32, 2, {"A": "1", "B": "2"}))

        self.assertEqual(client.list_versions("/py/web")[-1], created.version)
        self.assertEqual(client.get_version("/py/web", created.version).mem, 16)
        client.rollback_app("/py/web", created.version)
        self.assertEqual(client.get_app("/py/web").mem, 16)

        client.delete_app("/py/web")
        self.assertRaises(NotFoundError, client.get_app, "/py/web")
        self.assertRaises(NotFoundError, client.delete_app, "/py/web")

    def test_whole_objects(self):
        mapping = MarathonContainerPortMapping(container_port=80, host_port=0)
        docker = MarathonDockerContainer(image="web:1", network="BRIDGE", port_mappings=[mapping])
        full = plain(
            container=MarathonContainer(docker=docker),
            constraints=[MarathonConstraint("hostname", "UNIQUE")],
            health_checks=[MarathonHealthCheck(path="/up", protocol="HTTP")],
            uris=["http://files/a.tgz"],
            env={"DB_PASSWORD": "canary"},
        )
        client.create_app("/kept/full", full, minimal=False)
        app = client.get_app("/kept/full")
        self.assertNotEqual(app.env["DB_PASSWORD"], "canary")
        app.instances = 4
        client.update_app(app.id, app, minimal=False)

        created = client.create_app("/kept/checked", plain(health_checks=[MarathonHealthCheck(path="/up")]))
        again = client.update_app(created.id, client.get_app(created.id), minimal=False)
        self.assertEqual(again["version"], created.version)

        client.create_app("/kept/scaled", plain())
        client.update_app("/kept/scaled", MarathonApp(instances=5), minimal=False)

    def test_group(self):
        db = MarathonGroup(id="db", apps=[plain(id="main")])
        client.create_group(MarathonGroup(id="/shop", apps=[plain(id="web")], groups=[db]))
        self.assertRaises(ConflictError, client.create_group, MarathonGroup(id="/shop", apps=[plain(id="new")]))
        self.assertIn("/shop", [group.id for group in client.list_groups()])

        for mem, minimal in [(32, True), (64, False)]:
            group = client.get_group("/shop")
            group.apps[0].mem = mem
            client.update_group("/shop", group, minimal=minimal)
            self.assertEqual(client.get_app("/shop/web").mem, mem)
        client.scale_group("/shop", 2.5)
        main = client.get_group("/shop").groups[0].apps[0]
        self.assertEqual((main.id, main.instances), ("/shop/db/main", 3))

        client.delete_group("/shop")
        self.assertRaises(NotFoundError, client.get_group, "/shop")

    def test_server(self):
        self.assertEqual((client.get_info().name, client.ping()), ("marathon", b"pong"))
        self.assertEqual(client.list_deployments(), [])

    def test_refusals(self):
        def refusal(call, *arguments):
            with self.assertRaises(MarathonHttpError) as caught:
                call(*arguments)
            return caught.exception

        invalid = refusal(client.create_app, "/bad", plain(args=["sleep"]))
        self.assertEqual((invalid.status_code, invalid.error_details[0]["path"]), (422, "/args"))
        self.assertEqual(refusal(client.restart_app, "/bad").status_code, 405)
        self.assertEqual(refusal(client.rollback_group, "/bad", "2020-01-01T00:00:00.000Z").status_code, 405)
        self.assertEqual(refusal(MarathonClient(URL).list_apps).status_code, 401)


unittest.main(argv=sys.argv[:1])
