#!/usr/bin/env node
import module from "node:module";

// From Node 22 on, this saves compiling the same modules at every start. It only helps those loaded after it.
(module as { enableCompileCache?(): unknown }).enableCompileCache?.();

const { run } = await import("./run.ts");
// Nothing is left to wait for, though a call that was given up on may still hold a socket or a timer.
process.exit(await run(process.argv.slice(2)));
