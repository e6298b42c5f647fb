import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

from launcher import tokens
from launcher.faults import Fault
from launcher.store.door import Door


class DoorTest(unittest.TestCase):
    def setUp(self):
        self.file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "token"
        self.file.write_text("first\n")
        self.door = Door("ns/c", str(self.file), b"key")
        self.proof = tokens.proof_of(str(self.file))

    def test_a_ticket_outlasts_its_token_for_an_hour_and_does_not_renew_itself(self):
        ticket = self.door.admit("ns/c", self.proof, "")
        self.file.write_text("second")
        self.assertRaises(Fault, self.door.admit, "ns/c", self.proof, "")
        now = time.time()
        with mock.patch("time.time", return_value=now + 3000):
            ticket = self.door.admit("ns/c", self.proof, ticket)
        with mock.patch("time.time", return_value=now + 3601):
            self.assertRaises(Fault, self.door.admit, "ns/c", self.proof, ticket)

    def test_only_this_door_makes_its_tickets(self):
        expiry, _, signature = self.door.admit("ns/c", self.proof, "").partition(":")
        other = Door("ns/c", "", b"other key").admit("ns/c", "", "")
        for ticket in (f"{int(expiry) + 1}:{signature}", other, "", "é", f"{expiry}:é"):
            self.assertRaises(Fault, self.door.admit, "ns/c", "é", ticket)
