// node pytest.mjs PACKAGES REPOSITORY [pytest's arguments]
import { pathToFileURL } from "node:url";

const [packages, repository, ...args] = process.argv.slice(2);
try {
  const { loadPyodide } = await import(pathToFileURL(`${packages}/node_modules/pyodide/pyodide.mjs`));
  const pyodide = await loadPyodide();
  pyodide.mountNodeFS("/packages", packages);
  pyodide.mountNodeFS("/repository", repository);
  pyodide.FS.chdir("/repository");
  pyodide.runPython("import sys; sys.path[:0] = '/packages', '/repository/src', '/repository'");
  const options = ["-p", "tests.pyodide.plugin", "-p", "no:cacheprovider", "--capture=sys"];
  process.exit(pyodide.pyimport("pytest").main(pyodide.toPy([...options, ...args])));
} catch (error) {
  console.error(error); // uncaught, it would come with a megabyte of Pyodide's source
  process.exit(1);
}
