import json
from unittest import mock

from launcher import tokens
from launcher.server.access import EVERYTHING, NOTHING, Tokens
from launcher.server.notices import Notices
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
            self.assertIs(access(fixtures.tokens_in(self.folder, secret), x_sketchlog_auth_token="a b"), EVERYTHING)
            self.assertEqual(self.proof(secret), self.proof("a b"))

    def test_a_token_that_no_client_could_send_stops_the_server_and_is_not_quoted(self):
        for secret, reason in (("", "TokenEmpty"), ("\n", "TokenEmpty"), ("hidden\nline", "TokenInvalid"), ("hidden😀", "TokenInvalid")):
            with self.assert_stops(f"^{reason}: (?!.*hidden)"):
                fixtures.tokens_in(self.folder, secret)

    def test_the_proof_is_the_same_in_every_release(self):
        self.assertEqual(self.proof("main"), "82abe7efc64655d9b15cc54d8012bcbe01c79222d09fcb76b71d179b94f230c4")

    def test_an_empty_token_proves_nothing(self):
        self.assertEqual([self.proof("\n"), tokens.proof_of("")], ["", ""])


class AccessTest(fixtures.TestCase):
    def setUp(self):
        super().setUp()
        self.known = fixtures.tokens_in(self.folder, "mäin\n", '\ufeff{"team": ["pay", "shop"]}')

    def test_with_no_token_everyone_may_do_everything(self):
        self.assertIs(access(Tokens(TokenSettings("", "", has_variables=False), mock.Mock())), EVERYTHING)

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

    def test_a_bearer_token_counts_beside_a_gateways_own(self):
        self.assertTrue(access(self.known, authorization="bearer  team").allows("pay"))
        self.assertTrue(access(self.known, authorization="Bearer other", x_sketchlog_auth_token="team").allows("pay"))
        for header in ("team", "Basic team", "Bearer", "Bearer "):
            self.assertIs(access(self.known, authorization=header), NOTHING)

    def test_a_token_that_the_store_does_not_know_of_stops_the_server(self):
        with self.assert_stops("^TokenInvalid: .*spec.auth"):
            Tokens(TokenSettings("", "", has_variables=True), mock.Mock())


class ChangeTest(fixtures.TestCaseWithoutWaits):
    def setUp(self):
        super().setUp()
        self.notices = Notices("ns/c", self.folder / "notices")
        self.known = fixtures.tokens_in(self.folder, "main", '{"team": ["pay"]}', self.notices)
        self.storage = fixtures.LocalStorage(self.open_file())

    def edit(self, name, text):
        (self.folder / name).write_text(text)
        self.known.refresh()

    def working(self, known):
        return [token for token in ("", "main", "new", "team", "hidden") if access(known, x_sketchlog_auth_token=token).allows("pay")]

    def test_an_edit_takes_the_place_of_the_old_tokens(self):
        self.edit("token", "new")
        self.assertEqual(self.working(self.known), ["new", "team"])
        for teams in ("", "{}", '{"team": []}', '{"team": ["shop"]}'):
            self.edit("teams", '{"team": ["pay"]}')
            self.edit("teams", teams)
            self.assertEqual(self.working(self.known), ["new"])

    def test_an_empty_token_of_a_team_is_named(self):
        with mock.patch.object(self.notices, "post") as post:
            self.edit("teams", '{"": ["pay"]}')
        self.assertIn("a token in the Secret is empty", post.call_args.args[1])

    def test_a_broken_edit_changes_nothing_and_is_reported_without_a_token(self):
        broken_teams = ('{"hidden": ["pay"],}', '["hidden"]', '{"hidden": "pay"}', '{"hidden": [""]}', '{"hidden": [1]}', '{" ": ["pay"]}', "[" * 10_000)
        for name, text in [("token", ""), ("token", "hidden\nline"), *(("teams", teams) for teams in broken_teams)]:
            self.setUp()
            self.edit(name, text)
            self.assertEqual(self.working(self.known), ["main", "team"])
            [notice] = json.loads(self.notices.take_news())["notices"]
            self.assertRegex(notice, "^spec.auth.(?!.*hidden)")

    async def test_a_server_that_meets_only_the_broken_edit_gets_the_last_good_tokens_from_storage(self):
        lagging = fixtures.tokens_in(self.folder, "main", '{"team": ["pay"]}')
        await lagging.share_teams(self.storage)
        self.edit("teams", '{"new": ["pay"]}')
        for known in (self.known, lagging):
            await known.share_teams(self.storage)
        started = fixtures.tokens_in(self.folder, "main", "{,}")
        lagging.refresh()
        self.assertEqual(started.refusal().status, 503)
        for known in (started, lagging):
            await known.share_teams(self.storage)
            self.assertEqual((self.working(known), known.refusal().status), (["main", "new"], 401))
        self.assertNotIn("new", await self.storage.share_teams(""))

    async def test_storage_that_has_gone_back_in_time_brings_no_token_back(self):
        await self.known.share_teams(self.storage)
        earlier = await self.storage.share_teams("")
        self.edit("teams", '{"new": ["pay"]}')
        await self.known.share_teams(self.storage)
        self.edit("teams", "{,}")
        for restored in (earlier, "[0, {}]"):
            await self.storage.share_teams(restored)
            for known in (self.known, fixtures.tokens_in(self.folder, "main", "{,}")):
                await known.share_teams(self.storage)
                self.assertEqual(self.working(known), ["main", "new"])

    async def test_teams_that_have_left_the_spec_do_not_come_back_with_a_broken_secret(self):
        await self.known.share_teams(self.storage)
        for teams in (None, "{,}"):
            known = fixtures.tokens_in(self.folder, "main", teams)
            await known.share_teams(self.storage)
            self.assertEqual(self.working(known), ["main"])
