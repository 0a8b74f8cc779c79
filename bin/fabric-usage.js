#!/usr/bin/env node
const { main } = require('../dist/cli.cjs');

// Node 20 can deadlock while it waits for background compilation at a natural exit.
main(process.argv.slice(2)).then(() => process.stdout.write('', () => process.exit()));
