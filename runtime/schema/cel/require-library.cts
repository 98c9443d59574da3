// Seeding is synchronous, so `import()` will not do. Unlike `createRequire`, bundlers follow this.
module.exports = () => require("@bufbuild/cel");
