// Lets Jest import a .lua file as text, as tsup does in the build.
module.exports = { process: (source) => ({ code: `module.exports = ${JSON.stringify(source)};` }) };
