"""A library's bare parse, timed in a process whose heap is as new as a backend's."""
import ctypes
import ctypes.util
import os
import pickle
import subprocess
import sys
import time

from harness import CPUS, expect

ROOM_FOR_A_STRUCT = 1024

json_c = ctypes.CDLL(ctypes.util.find_library("json-c"))
json_c.json_tokener_parse.argtypes = [ctypes.c_char_p]
json_c.json_tokener_parse.restype = ctypes.c_void_p
json_c.json_object_put.argtypes = [ctypes.c_void_p]
libyaml = ctypes.CDLL(ctypes.util.find_library("yaml"))


def parse_json(text):
    """Builds json-c's tree and frees it, as a reader also must."""
    expect("json-c frees a tree", json_c.json_object_put(json_c.json_tokener_parse(text)), 1)


def parse_yaml(text):
    parser, tree = (ctypes.create_string_buffer(ROOM_FOR_A_STRUCT) for _ in range(2))
    libyaml.yaml_parser_initialize(parser)
    libyaml.yaml_parser_set_input_string(parser, text, ctypes.c_size_t(len(text)))
    expect("libyaml loads a tree", libyaml.yaml_parser_load(parser, tree), 1)
    libyaml.yaml_document_delete(tree)
    libyaml.yaml_parser_delete(parser)


class Bare:
    def __init__(self, parse, texts):
        self.process = subprocess.Popen(
            [sys.executable, "-c", "from harness.bare import serve; serve()"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        os.sched_setaffinity(self.process.pid, {max(CPUS)})
        pickle.dump((parse, texts), self.process.stdin)

    def time(self):
        """Microseconds of processor time."""
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()
        return float(self.process.stdout.readline())

    def close(self):
        self.process.communicate()


def serve():
    parse, texts = pickle.load(sys.stdin.buffer)
    for _ in sys.stdin.buffer:
        started = time.process_time_ns()
        for text in texts:
            parse(text)
        print((time.process_time_ns() - started) / 1000, flush=True)
