//! Can I append with an atomic, then read the list from every workgroup? Yes, in the next launch.
//!
//! The list starts too small here, to show the error that says how large it must be.

use gridsync::{Device, Error, Grid, Source};

const LIMIT: usize = 20_000;

fn main() -> anyhow::Result<()> {
    let device = Device::new()?;
    let stream = device.stream()?;
    let find_primes = device.kernel(Source::glsl(include_str!("shaders/find_primes.comp")))?;
    let count_factors = device.kernel(Source::glsl(include_str!("shaders/count_factors.comp")))?;

    let mut capacity = 100;
    let primes = loop {
        let mut primes = stream.append_list::<u32>(capacity)?;
        stream.launch(&find_primes, Grid::threads(LIMIT), (&mut primes, LIMIT as u32))?;
        match stream.recover()? {
            None => break primes,
            Some(Error::ListOverflow { needed, .. }) => capacity = needed,
            Some(other) => return Err(other.into()),
        }
    };
    let mut counts = stream.zeros::<u32>(LIMIT)?;
    stream.launch(&count_factors, Grid::threads(LIMIT), (&primes, &mut counts))?;

    let mut sieve = vec![0; LIMIT];
    for n in 2..LIMIT {
        if sieve[n] == 0 {
            sieve.iter_mut().step_by(n).for_each(|count| *count += 1);
        }
    }
    assert_eq!(stream.download(&counts)?, sieve);
    println!(
        "{capacity} primes below {LIMIT} on {}; the factor counts match the CPU",
        device.info()
    );
    Ok(())
}
