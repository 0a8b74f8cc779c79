#!/usr/bin/env node
const { main } = require('../dist/cli.cjs');

// V8's optimizer expects a process that lives for hours, and took two fifths of a large audit's
// processor time. Inlining less takes a seventh off the audit. A small one is over before this.
setTimeout(() => {
  require('node:v8').setFlagsFromString('--max-inlined-bytecode-size-cumulative=100');
}).unref();

// Node 20 can deadlock while it waits for background compilation at a natural exit.
main(process.argv.slice(2)).then(() => process.stdout.write('', () => process.exit()));
