// Loaded into each service or command by `--profile`. Node 20 does not take `--cpu-prof` in NODE_OPTIONS.
import { writeFileSync } from 'node:fs';
import { Session } from 'node:inspector';

const session = new Session();
session.connect();
session.post('Profiler.enable');
session.post('Profiler.start');
process.on('exit', () =>
  session.post('Profiler.stop', (_error, { profile }) => {
    const service = process.argv[process.argv.includes('run') ? process.argv.indexOf('run') + 1 : 2];
    writeFileSync(`${process.env.PROFILE_PREFIX}-${service}-${process.pid}.cpuprofile`, JSON.stringify(profile));
  }),
);
