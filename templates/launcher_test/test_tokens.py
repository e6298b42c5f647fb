from launcher import tokens
from launcher.server.access import EVERYTHING, NOTHING, Tokens
from launcher.settings import TokenSettings
from launcher_test import fixtures


def access(known, kind="http", **headers):
    pairs = [(name.replace("_", "-").encode(), value.encode("latin-1")) for name, value in headers.items()]
    return known.access_of({"type": kind, "headers": pairs})


class TokensTest(fixtures.TestCase):
    def proof(self, secret):
        (self.folder / "token").write_text(secret)
        return tokens.proof_of(str(self.folder / "token"))

    def test_what_an_editor_adds_is_no_part_of_a_token(self):
        for secret in ("a b", "a b\n", "\ufeffa b\r\n", " a b\t"):
            self.assertEqual(tokens.usable(secret), "a b")
            self.assertEqual(self.proof(secret), self.proof("a b"))

    def test_a_token_that_no_client_could_send_stops_the_server_and_is_not_quoted(self):
        for secret, reason in (("", "TokenEmpty"), ("\n", "TokenEmpty"), ("hidden\nline", "TokenInvalid"), ("hidden😀", "TokenInvalid")):
            with self.assert_stops(f"^{reason}: (?!.*hidden)"):
                Tokens(TokenSettings(secret, "", has_file=True))

    def test_the_proof_is_the_same_in_every_release(self):
        self.assertEqual(self.proof("main"), "82abe7efc64655d9b15cc54d8012bcbe01c79222d09fcb76b71d179b94f230c4")

    def test_an_empty_token_proves_nothing(self):
        self.assertEqual([self.proof("\n"), tokens.proof_of("")], ["", ""])


class AccessTest(fixtures.TestCase):
    def setUp(self):
        super().setUp()
        self.known = Tokens(TokenSettings("mäin\n", '\ufeff{"team": ["pay", "shop"]}', has_file=True))

    def test_with_no_token_everyone_may_do_everything(self):
        self.assertIs(access(Tokens(TokenSettings(None, "", has_file=False))), EVERYTHING)

    def test_the_main_token_opens_every_namespace(self):
        self.assertTrue(access(self.known, x_sketchlog_auth_token="mäin").allows("any"))

    def test_a_teams_token_opens_only_its_own(self):
        team = access(self.known, x_sketchlog_auth_token="team")
        self.assertEqual([name for name in ("pay", "shop", "default", "pa", "") if team.allows(name)], ["pay", "shop"])

    def test_any_other_opens_none(self):
        for token in ("", "tea", "team2", "TEAM"):
            self.assertIs(access(self.known, x_sketchlog_auth_token=token), NOTHING)
        self.assertFalse(NOTHING.allows("default"))

    def test_only_a_websocket_may_have_its_token_in_a_cookie(self):
        self.assertTrue(access(self.known, "websocket", cookie="sketchlog_auth=team").allows("pay"))
        self.assertIs(access(self.known, "http", cookie="sketchlog_auth=team"), NOTHING)

    def test_teams_of_another_shape_stop_the_server_and_are_not_quoted(self):
        for teams in ('{"hidden": ["pay"],}', '["hidden"]', '{"hidden": "pay"}', '{"hidden": []}', '{"hidden": [""]}', '{"hidden": [1]}', '{"": ["pay"]}'):
            with self.assert_stops("^TokenInvalid: (?!.*hidden)"):
                Tokens(TokenSettings("main", teams, has_file=True))

    def test_a_token_that_the_store_does_not_know_of_stops_the_server(self):
        for main, teams in (("main", ""), (None, '{"team": ["pay"]}')):
            with self.assert_stops("the store would not ask for"):
                Tokens(TokenSettings(main, teams, has_file=False))
