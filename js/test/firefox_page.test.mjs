// The page's tests again, in Firefox.
process.env.TENWEFT_BROWSER = "firefox";
await import("./page.test.mjs");
