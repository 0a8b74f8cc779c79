#!/usr/bin/env node
import { main } from '../dist/cli.js';

await main(process.argv.slice(2));
// Node 20 can deadlock while it waits for background compilation at a natural exit.
process.stdout.write('', () => process.exit());
