"""What needs no database. test_tables.py runs the storage logic on one."""

import ssl
from unittest import mock
from urllib.parse import parse_qsl, urlsplit

import asyncpg

from launcher.faults import Fault
from launcher.postgres import failures
from launcher.postgres.mounted import Mounted
from launcher.postgres.uri import address_of
from launcher.storage.connection import Unavailable
from launcher_test import fixtures


def options_of(uri, ca_file=""):
    return dict(parse_qsl(urlsplit(address_of(uri, ca_file).dsn).query))


class URITest(fixtures.TestCase):
    def test_the_password_may_be_escaped_or_not_and_stays_out_of_the_dsn(self):
        for scheme in ("postgres", "postgresql", "postgresql+asyncpg", "PostgreSQL"):
            for password in ("p@:/?# é", "p%40%3A%2F%3F%23%20%C3%A9"):
                address = address_of(f"{scheme}://app:{password}@db:5432/data", "")
                self.assertEqual((address.user, address.password), ("app", "p@:/?# é"))
                self.assertEqual(address.dsn.partition("?")[0], "postgresql://db:5432/data")

    def test_a_login_is_optional(self):
        self.assertEqual(address_of("postgresql://[::1]:5432/data", "")[1:], (None, None))

    def test_what_is_no_uri_is_refused_and_not_quoted(self):
        for uri in (
            "",
            "mysql://app:hidden@db",
            "postgresql://app:hidden/data",
            "postgresql://db:${hidden}",
            "postgresql://db\nhidden",
            "postgresql://db?sslmode=hidden",
        ):
            with self.assert_status(400, "^URI (?!.*hidden)"):
                address_of(uri, "")

    def test_only_several_hosts_ask_for_the_primary(self):
        self.assertEqual(options_of("postgresql://a?target_session_attrs=primary")["target_session_attrs"], "any")
        self.assertEqual(options_of("postgresql://a:1,b:2")["target_session_attrs"], "primary")

    def test_the_options_of_other_clients_are_dropped(self):
        options = options_of("postgresql://db?connect_timeout=1&pgbouncer=true&search_path=mine")
        self.assertEqual(options.keys(), {"search_path", "sslmode", "target_session_attrs"})

    def test_tls(self):
        self.enterContext(mock.patch("ssl.get_default_verify_paths", return_value=mock.Mock(cafile="/system")))
        for query, ca_file, mode, root in (
            ("", "", "prefer", None),
            ("", "/ca", "verify-full", "/ca"),
            ("sslrootcert=/theirs", "", "verify-full", "/theirs"),
            ("sslrootcert=/theirs", "/ca", "verify-full", "/ca"),
            ("sslrootcert=system", "", "verify-full", "/system"),
            ("sslmode=verify-ca", "", "verify-ca", "/system"),
            ("sslmode=require", "/ca", "require", "/ca"),
            ("ssl=True", "", "require", None),
            ("ssl=true&sslmode=disable", "", "disable", None),
        ):
            options = options_of(f"postgresql://db?{query}", ca_file)
            self.assertEqual((options["sslmode"], options.get("sslrootcert"), options.get("ssl")), (mode, root, None), query)


class FailuresTest(fixtures.TestCase):
    def test_each_cause_has_the_status_by_which_the_operator_names_it(self):
        for error, kind, status in (
            (asyncpg.DiskFullError("x"), Fault, 507),
            (asyncpg.DataCorruptedError("x"), Fault, 500),
            (asyncpg.IndexCorruptedError("x"), Fault, 500),
            (asyncpg.ReadOnlySQLTransactionError("x"), Unavailable, 423),
            (asyncpg.TargetServerAttributeNotMatched("x"), Unavailable, 423),
            (asyncpg.InvalidPasswordError("x"), Unavailable, 401),
            (asyncpg.ProtocolViolationError("SASL authentication failed"), Unavailable, 401),
            (asyncpg.ProtocolViolationError("no more connections allowed"), Unavailable, 424),
            (asyncpg.InvalidCatalogNameError("x"), Unavailable, 404),
            (asyncpg.InsufficientPrivilegeError("x"), Unavailable, 403),
            (asyncpg.InvalidSchemaNameError("x"), Unavailable, 403),
            (ssl.SSLCertVerificationError("x"), Unavailable, 426),
            (FileNotFoundError("ca.crt"), Unavailable, 426),
            (asyncpg.LockNotAvailableError("x"), Unavailable, 424),
            (ConnectionRefusedError("x"), Unavailable, 424),
        ):
            with self.subTest(repr(error)):
                self.assertIsInstance(error, failures.ERRORS)
                meaning = failures.meaning_of(error)
                self.assertIsInstance(meaning, kind)
                self.assertEqual(meaning.status, status)

    def test_words_that_might_be_of_the_uri_are_not_passed_on(self):
        for error in (asyncpg.ClientConfigurationError("hidden"), asyncpg.UndefinedObjectError("hidden")):
            with self.assert_status(400, "^URI (?!.*hidden)"):
                raise failures.meaning_of(error)

    def test_a_timeout_has_words(self):
        self.assertEqual(str(failures.meaning_of(TimeoutError())), "is out of reach: no answer")


class MountedTest(fixtures.TestCase):
    def test_each_use_sees_what_the_kubelet_has_put_there(self):
        mounted = Mounted(self.folder)
        self.assertEqual((mounted.uri(), mounted.ca_file(), mounted.expects_data()), ("", "", False))
        (self.folder / "uri").write_text("\ufeffpostgresql://db\r\n")
        (self.folder / "ca.crt").touch()
        (self.folder / "expects-data").write_text("true")
        self.assertEqual((mounted.uri(), mounted.ca_file(), mounted.expects_data()), ("postgresql://db", str(self.folder / "ca.crt"), True))
