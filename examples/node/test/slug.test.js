import assert from "node:assert/strict";
import test from "node:test";

import { slug } from "../slug.js";

test("words are joined by hyphens", () => assert.equal(slug("Hello, World!"), "hello-world"));

test("a title with no words gives nothing", () => assert.equal(slug("?!"), ""));
