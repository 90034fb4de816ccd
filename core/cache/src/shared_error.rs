//! Why a shared cache fails. A failed request is named without its object and times, which would make each failure another problem.

use wpd_base::StoreError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SharedError {
    #[error(
        "give a folder or s3://BUCKET/PREFIX; a server and its keys go in AWS_ENDPOINT, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    )]
    Location,
    #[error("AWS_PROFILE names `{0}`, which is in neither of AWS's files")]
    UnknownProfile(String),
    #[error("the profile `{0}` holds no keys; set those of `aws configure export-credentials --format env`")]
    ProfileWithoutKeys(String),
    #[error("it is too slow to answer; see --shared-timeout")]
    TooSlow,
    #[error("the server says {0}")]
    Server(String),
    #[error("{0}")]
    Unusable(String),
    #[error("{0} is damaged or missing")]
    Damaged(String),
    #[error(transparent)]
    Local(#[from] StoreError),
}

pub(crate) type Result<T, E = SharedError> = std::result::Result<T, E>;

pub(crate) fn unusable(cause: impl ToString) -> SharedError {
    SharedError::Unusable(cause.to_string())
}

impl From<object_store::Error> for SharedError {
    fn from(error: object_store::Error) -> Self {
        let whole = error.to_string();
        let code = whole.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>"));
        let deepest = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        code.map_or_else(|| unusable(deepest.unwrap_or(&error)), |(code, _)| Self::Server(code.into()))
    }
}
