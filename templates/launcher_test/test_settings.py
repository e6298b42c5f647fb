import unittest
from pathlib import Path

from launcher import settings
from launcher.settings import DatabaseSettings, EarlierSettings, Identity, RemoteSettings

SERVER = {
    "SKETCHLOG_PORT": "8080",
    "SKETCHLOG_MAX_STREAMS": "1000",
    "SKETCHLOG_MAX_STREAMS_PER_NAMESPACE": "0",
    "SKETCHLOG_RETENTION_DAYS": "7",
    "SKETCHLOG_CLUSTER": "ns/c",
    "SKETCHLOG_STORE_ADDRESS": "c-store:7655",
}
STORE = {
    "SKETCHLOG_CLUSTER": "ns/c",
    "SKETCHLOG_DATA_FOLDER": "/data",
    "SKETCHLOG_LISTEN_PORT": "7655",
    "SKETCHLOG_PROBE_PORT": "7656",
}
BUCKET = {
    "SKETCHLOG_BACKUP_URL": "s3://bucket/ns/c",
    "SKETCHLOG_BACKUP_FOLDER": "/backup",
    "SKETCHLOG_LITESTREAM_FOLDER": "/litestream",
}


class SettingsTest(unittest.TestCase):
    def test_a_server_uses_the_store_unless_it_has_a_database(self):
        self.assertEqual(settings.for_server(SERVER).storage, RemoteSettings(Identity("ns/c", ""), "c-store", 7655))
        with_database = SERVER | {"SKETCHLOG_DATABASE_FOLDER": "/db", "SKETCHLOG_AWAITS_EARLIER": "true"}
        self.assertEqual(settings.for_server(with_database).storage, DatabaseSettings("ns/c", Path("/db"), awaits_earlier=True))

    def test_the_stores_address_may_be_of_ipv6(self):
        remote = settings.storage(SERVER | {"SKETCHLOG_STORE_ADDRESS": "::1:7655"})
        self.assertEqual((remote.host, remote.port), ("::1", 7655))

    def test_a_token_that_is_only_in_a_variable_does_not_leave_the_cluster_open(self):
        main = SERVER | {"SKETCHLOG_AUTH_TOKEN": ""}
        teams = SERVER | {"SKETCHLOG_NAMESPACE_TOKENS": '{"team": ["pay"]}'}
        for variables, is_noticed in ((SERVER, False), (main, True), (teams, True), (main | teams | {"SKETCHLOG_TOKEN_FILE": "/token"}, False)):
            self.assertEqual(settings.for_server(variables).tokens.has_variables, is_noticed)

    def test_the_makers_see_no_token_and_nothing_that_would_break_a_promise(self):
        hidden = ["SKETCHLOG_AUTH_TOKEN", "SKETCHLOG_NAMESPACE_TOKENS", "UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN", "UVICORN_RELOAD"]
        variables = dict.fromkeys(hidden, "1") | {"UVICORN_ACCESS_LOG": "true"}
        settings.adjust_for_makers(variables)
        self.assertEqual(variables, {"UVICORN_ACCESS_LOG": "true", "UVICORN_TIMEOUT_KEEP_ALIVE": "120"})

    def test_a_new_store_expects_nothing(self):
        store = settings.for_store(STORE | {"SKETCHLOG_EXPECTS_DATA": ""})
        self.assertIsNone(store.shared_folder)
        self.assertFalse(store.claim.expects_data)
        self.assertEqual(store.claim.earlier, EarlierSettings(claims=(), shards=1, replicas=1, may_be_lost=False))

    def test_what_the_operator_knows_of_an_earlier_release(self):
        earlier = {
            "SKETCHLOG_EARLIER_CLAIMS": "1 12",
            "SKETCHLOG_EARLIER_SHARDS": "3",
            "SKETCHLOG_EARLIER_REPLICAS": "2",
            "SKETCHLOG_EARLIER_MAY_BE_LOST": "true",
        }
        self.assertEqual(settings.for_store(STORE | earlier).claim.earlier, EarlierSettings(claims=(1, 12), shards=3, replicas=2, may_be_lost=True))

    def test_litestream_gets_trimmed_credentials_and_a_ca_that_it_can_use(self):
        def passed_on(**variables):
            return settings.for_restore(STORE | BUCKET | variables).bucket.litestream_variables

        self.assertEqual(passed_on(AWS_SECRET_ACCESS_KEY="secret\n")["AWS_SECRET_ACCESS_KEY"], "secret")
        self.assertNotIn("AWS_CA_BUNDLE", passed_on(AWS_CA_BUNDLE="/bundle"))
        self.assertEqual(passed_on(AWS_CA_BUNDLE="/bundle")["SSL_CERT_FILE"], "/bundle")
        self.assertEqual(passed_on(AWS_CA_BUNDLE="/bundle", SSL_CERT_FILE="/ours")["SSL_CERT_FILE"], "/ours")
