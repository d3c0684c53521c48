// Loaded into npm while it installs a stranger's package, which can name any address as a dependency or in
// a lock file of its own. Only recent npm has settings against that. This also works behind a proxy.
const origins = JSON.parse(process.env.ALLOWED_REGISTRIES).map((address) => new URL(address).origin);
const redirects = new Set(); // Registries hand downloads over to their storage.

for (const scheme of ["http", "https"]) {
  const client = require(scheme);
  const send = client.request;
  client.request = (options, ...rest) => {
    const url = options.path
      ? new URL(`${scheme}://${hostOf(options)}:${options.port || ""}${options.path}`)
      : new URL(options);
    if (!origins.includes(url.origin) && !redirects.has(url.href)) {
      require("fs").writeSync(2, `EALLOWREMOTE: ${url.origin} is not a registry\n`);
      process.exit(1); // After an error, npm would try again for a minute.
    }
    return send(options, ...rest).prependListener("response", ({ headers }) => {
      if (headers.location) redirects.add(new URL(headers.location, url).href);
    });
  };
}

function hostOf({ hostname, host }) {
  const name = hostname || host;
  return name.includes(":") && !name.startsWith("[") ? `[${name}]` : name;
}
