// `npm test [-- ARGUMENTS OF jest]`. Two arguments are its own: `--with=PROGRAM,…` names more programs that the tests
// run, and `--isolated` runs them with no network but loopback.
import { run, runIsolated, setUp } from './steps.mjs';

const args = process.argv.slice(2);
const programs = args.flatMap((arg) => /^--with=(.+)/.exec(arg)?.[1].split(',') ?? []);
const forJest = args.filter((arg) => !/^--(with=|isolated$)/.test(arg));

// What the tests run besides the servers. Installing it here keeps downloads out of the tests' deadlines.
await setUp(['nats-server-2.10', 'nats-server-2.15', 'busybox', 'kubectl', 'helm', 'jaeger-all-in-one', ...programs]);
const node = ['--experimental-vm-modules', '--disable-warning=ExperimentalWarning'];
const start = args.includes('--isolated') ? runIsolated : run;
await start(process.execPath, [...node, 'node_modules/jest/bin/jest.js', ...forJest]);
