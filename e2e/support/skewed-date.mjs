// Preloaded in a process whose clock is to be wrong by CLOCK_SKEW_MS.
const skewMs = Number(process.env.CLOCK_SKEW_MS);
const now = Date.now;

globalThis.Date = new Proxy(Date, {
  construct: (target, args) => new target(...(args.length > 0 ? args : [now() + skewMs])),
});
Date.now = () => now() + skewMs;
