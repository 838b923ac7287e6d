// `npm run test:image`. Builds the image, and runs e2e/image on it.
import { join } from 'node:path';
import { openImageStore } from './image.mjs';
import { root, run, setUp } from './steps.mjs';

const IMAGE = 'localhost/tenure';

await setUp();
const store = await openImageStore();
await store.build(IMAGE, root);

const { build } = await import('esbuild');
const { FOR_NODE } = await import('./build.mjs');
await build({ ...FOR_NODE, entryPoints: ['e2e/image/main.ts'], outdir: store.folder });
await run(process.execPath, [join(store.folder, 'main.mjs'), IMAGE, ...store.flags]);
